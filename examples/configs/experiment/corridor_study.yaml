# Your own configs: drlrun train --config-dir configs experiment=corridor_study
plugins: [cross_entropy]
total_steps: 5000
env:
  id: corridor:Corridor-v0
  kwargs: {length: 8}
arms:
  cross_entropy: {algo: cross_entropy}
  ppo: {algo: ppo, algo.rollout_steps: 32}
hydra:
  sweeper:
    params:
      seed: range(3)
