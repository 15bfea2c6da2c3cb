# What the policy-gradient experiments share. They score the stochastic policy, since that is what the gradient improves.
preset: none
env:
  max_episode_steps: 200
  solved_return: 195
  # Raw observations and rewards, as in the textbook.
  normalize_observations: false
  normalize_rewards: false
network:
  hidden: [32]
eval:
  episodes: 10
  stochastic: true
hydra:
  sweeper:
    params:
      seed: range(10)
