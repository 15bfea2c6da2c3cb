# @package _global_
# Policy iteration from samples: collect ε-greedily, fit the policy's Q, and make it greedy.
defaults: [_off_policy, _epsilon_greedy, _self_]

algo:
  name: fitted_policy_iteration
  lr_schedule: linear
  max_grad_norm: 10.0
  warmup_steps: 0
  train_every: 1000
  updates_per_train: 500
