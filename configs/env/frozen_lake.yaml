# Cross a slippery 4 x 4 lake; tabular
id: FrozenLake-v1
