# @package _global_
# Deep Q-learning, with replay and a target network.
defaults: [_off_policy, _self_]

algo:
  name: dqn
  max_grad_norm: 10.0
  train_every: 4
  target_every: 500  # env steps between updates of the target network
  double: true  # the online network picks the next action, and the target network values it
  epsilon_start: 1.0  # the chance of a random action at first
  epsilon_end: 0.05  # and at last
  epsilon_fraction: 0.2  # the share of total_steps over which it falls
