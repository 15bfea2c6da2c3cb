# @package _global_
total_steps: 100
algo:
  gamma: 0.98
  weight_decay: 0.3
  updates_per_train: 50
network:
  activation: elu
