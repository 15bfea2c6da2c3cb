# @package _global_
# Q-learning with one gradient step after each env step; no replay and no target network.
defaults: [_gradient, _epsilon_greedy, _self_]

algo:
  name: online_q
  lr_schedule: linear
  max_grad_norm: 10.0
network:
  activation: relu
