# @package _global_
# An actor-critic that fits Q from replay and improves the policy with fresh actions.
defaults: [_off_policy, _self_]

algo:
  name: offpolicy_actor_critic
  value_lr: 2e-3
  train_every: 4
  tau: 0.05
  action_samples: 2  # fresh actions for each state, each with the others' mean Q as its baseline; 1 has no baseline
  entropy_weight: 0.1
