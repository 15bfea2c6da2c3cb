# @package _global_
defaults: [_on_policy, _self_]

default_estimator: gae
total_steps: 204_800
algo:
  max_grad_norm: 0.5
  rollout_steps: 128  # steps of each env in a batch
  epochs: 4  # passes over each batch
  batch_size: 256
  clip: 0.2  # how far the probability ratio may move from 1 and still be rewarded
  entropy_weight: 0.0  # the weight of the bonus for the policy's entropy
  value_weight: 0.5  # the weight of the critic's loss beside the policy's
estimator:
  normalize: true
