# @package _global_
algo:
  gamma: 0.99  # the discount
  lr: 1e-3  # the step size
  lr_schedule: constant  # constant, or linear or cosine, which fall to 0 at total_steps
  optimizer: adam  # adam, or sgd for the plain step along the gradient
  max_grad_norm: null  # longer gradients are scaled down to this; null for no limit
  weight_decay: 0.0  # each step also shrinks the weights, by this times the step size, as in AdamW
