# @package _global_
# Maximum causal entropy inverse RL, exact on a transition table; total_steps counts iterations.
defaults: [_gradient, _demonstrations, _self_]

default_network: linear
total_steps: 300
algo:
  name: maxent_irl
  lr: 0.1
  expert_episodes: 50
  state_only: false
  reward_penalty: 1e-4
