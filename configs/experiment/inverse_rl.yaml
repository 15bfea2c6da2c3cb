# @package _global_
# From a single demonstration, does learning its reward beat copying its actions?
defaults:
  - override /env: pendulum

eval:
  episodes: 20
arms:
  airl: {algo: airl, algo.expert_episodes: 1}
  bc: {algo: bc, algo.expert_episodes: 1, algo.held_out: 0, algo.lr: 3e-3}
hydra:
  sweeper:
    params:
      seed: range(5)
