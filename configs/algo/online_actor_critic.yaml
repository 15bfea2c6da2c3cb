# @package _global_
# The actor-critic that learns after every single env step.
defaults: [actor_critic, _self_]

total_steps: 100_000
algo:
  name: online_actor_critic
  lr: 1e-4
  lr_schedule: linear
  rollout_steps: 1
  value_lr: 1e-3
  value_epochs: 1
env:
  num_envs: 1
