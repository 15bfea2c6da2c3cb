# @package _global_
total_steps: 96_000
algo:
  gamma: 0.5
  lr: 0.02
  max_grad_norm: 0.5
  adapt_lr: 2.0
  eval_tasks: 40
  tasks:
    bearing: [-3.1416, 3.1416]
network:
  hidden: [32, 32]
eval:
  every: 24_000
  episodes: 5
