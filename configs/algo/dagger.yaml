# @package _global_
# DAgger: an expert labels the states that the learner visits.
defaults: [_gradient, _self_]

total_steps: 20_000
algo:
  name: dagger
  lr: 3e-3
  lr_schedule: cosine
  batch_size: 128
  expert: auto
  rollout_steps: 200
  updates_per_train: 200
  beta_start: 1.0  # the chance that the expert, not the learner, takes a step at first
  beta_end: 0.0  # the chance that the expert takes a step once that chance has stopped falling
  beta_fraction: 0.1  # the share of total_steps over which the expert's chance goes from beta_start to beta_end
