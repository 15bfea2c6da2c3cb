# @package _global_
algo:
  gamma: 0.99  # the discount
  lr: 1e-3  # the step size
  lr_schedule: constant  # or linear or cosine, which fall to 0 at total_steps
  optimizer: adam  # or sgd, the plain step along the gradient
  max_grad_norm: null  # longer gradients are scaled down to this; null for no limit
