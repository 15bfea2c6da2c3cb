seed: 0
total_steps: 128
device: auto
threads: 1
engine: tape
init_from: null
reward_from: null
plugins: []
init:
  part: policy
  freeze: false
algo:
  name: ppo
  gamma: 0.99
  lr: 0.001
  lr_schedule: constant
  optimizer: adam
  max_grad_norm: 0.5
  initial_std: 0.6
  rollout_steps: 16
  epochs: 1
  batch_size: 16
  clip: 0.2
  entropy_weight: 0.0
  value_weight: 0.5
env:
  id: CartPole-v1
  kwargs: {}
  num_envs: 2
  max_episode_steps: null
  wrappers: []
  normalize_observations: false
  normalize_rewards: false
  finite_horizon: false
  action_mask: false
  compiled: true
  log_info: []
  subprocesses: false
  solved_return: null
network:
  name: mlp
  hidden:
  - 4
  activation: tanh
estimator:
  name: gae
  target: gae
  baseline: value
  normalize: true
  value_target: lambda
  n: 5
  lam: 0.95
  leave_one_out: true
  discount_gradient: false
eval:
  every: 64
  episodes: 1
  stochastic: false
  env_kwargs: {}
  animate: false
checkpoint:
  every: null
experiment: null
arm: null
preset: null
preset_keys: []
