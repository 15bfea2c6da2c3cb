# No hidden layer; on Discrete observations, a table.
name: linear
