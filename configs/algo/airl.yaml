# @package _global_
# Adversarial inverse RL: a reward and a policy from demonstrations.
defaults: [_proximal, _demonstrations, _self_]

total_steps: 102_400
algo:
  name: airl
  lr_schedule: linear
  epochs: 10
  batch_size: 128
  expert_episodes: 20
  state_only: false  # the learned reward reads only the state reached, r(s′), in place of the state and action, r(s, a)
  reward_penalty: 0.01  # the weight of the learned reward's mean square in its loss, which keeps it small where the data says little
  reward_lr: 1e-3  # the discriminator's step size
  reward_updates: 8  # the discriminator's minibatch updates for each rollout
