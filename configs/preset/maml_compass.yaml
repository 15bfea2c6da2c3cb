# @package _global_
total_steps: 144_000
algo:
  gamma: 0.5
  lr: 0.01
  adapt_lr: 3.0
  eval_tasks: 40
  tasks:
    bearing: [-3.1416, 3.1416]
network:
  hidden: [32, 32]
eval:
  every: 28_800
  episodes: 5
