# @package _global_
# Bellman backups on a transition table, until the values are stable.
total_steps: 5000
algo:
  name: value_iteration
  gamma: 0.99
eval:
  every: 25
