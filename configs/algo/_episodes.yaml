# @package _global_
algo:
  episodes_per_batch: 8  # whole episodes in each batch; null leaves the size to rollout_steps
  steps_per_batch: null  # if set, a batch is instead whole episodes with at least this many steps in all
