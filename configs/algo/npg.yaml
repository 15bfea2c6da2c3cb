# @package _global_
# The natural policy gradient, by conjugate gradients.
defaults: [_rollouts_or_episodes, _self_]

default_estimator: gae
total_steps: 102_400
algo:
  name: npg
  lr: 1e-2
  rollout_steps: 128
  max_kl: 0.01  # the KL between successive policies, which sets the step size; null for the fixed step size lr
  damping: 0.1  # added to the Fisher matrix's diagonal
  cg_iterations: 10  # conjugate-gradient iterations for each natural gradient
  line_search_steps: 0  # ever shorter steps to try before the old weights are restored; 0 takes the full step unchecked
estimator:
  normalize: true
