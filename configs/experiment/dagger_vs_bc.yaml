# @package _global_
# With the same number of labels, does it matter whose states the expert labels?
defaults:
  - override /algo: dagger
  - override /env: pendulum
  - override /preset: none

total_steps: 1000
env:
  normalize_observations: false
algo:
  rollout_steps: 100
  updates_per_train: 2000  # ample, so that neither arm merely underfits
eval:
  every: 100
  episodes: 20
arms:
  # With the expert always at the controls, DAgger is behavioural cloning, and both curves count labels.
  bc: {algo.lr: 1e-2, algo.beta_end: 1}
  dagger: {algo.lr: 1e-2}
hydra:
  sweeper:
    params:
      seed: range(40)  # the seeds vary widely
