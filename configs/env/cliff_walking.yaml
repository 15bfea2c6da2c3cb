# Walk along a cliff's edge; tabular
id: CliffWalking-v1
max_episode_steps: 200
solved_return: -13
