# Swing a pendulum up and hold it
id: Pendulum-v1
solved_return: -200
