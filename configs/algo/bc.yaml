# @package _global_
# Behavioural cloning: maximum likelihood on demonstrations.
defaults: [_gradient, _self_]

total_steps: 5000
algo:
  name: bc
  lr: 3e-3
  lr_schedule: cosine
  batch_size: 128
  dataset: null  # a .npz file, a Minari dataset's folder, or minari:ID
  expert: auto  # a run's folder or a registered function; auto is the function that is named like the env
  expert_episodes: 10  # episodes that the expert demonstrates when there is no dataset
  held_out: 0.1  # the share of the demonstrations that is not fitted, and gives loss/held_out
