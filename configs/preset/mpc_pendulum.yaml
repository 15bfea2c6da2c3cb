# @package _global_
total_steps: 3000
algo:
  lr_schedule: linear
  horizon: 20
  action_repeat: 4
  candidates: 24
  iterations: 2
eval:
  every: 1000
