# @package _global_
# Model-predictive control: fit an ensemble of models to real transitions, and plan through it.
defaults: [_gradient, _self_]

total_steps: 10_000
algo:
  name: mpc
  lr: 3e-3
  buffer_size: 100_000
  batch_size: 64
  warmup_steps: 400
  rollout_steps: 100
  updates_per_train: 200
  epsilon: 0.05  # the chance that a random action replaces the planned one in training
  ensemble: 3  # models, each fitted to its own minibatches; they take turns at a plan's steps
  horizon: 20  # steps that a plan looks ahead; later rewards do not count
  action_repeat: 2  # steps for which a plan holds each action, which shrinks the search; the agent still replans every step
  candidates: 32  # plans imagined in each iteration of the search
  iterations: 3  # rounds of the cross-entropy method for each action; 1 is random shooting
  elite_fraction: 0.15  # the share of the best plans around which the next round's are drawn
network:
  activation: relu
eval:
  every: 5000
  episodes: 10  # also at the end, since every step is planned
