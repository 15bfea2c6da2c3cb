# On a heavier pendulum, is it better to start from a policy for the usual one than from scratch?
# First: drlrun train env=pendulum seed=10 hydra.run.dir=outputs/transfer_source
algo: ppo
env: pendulum
env.kwargs.g: 13
total_steps: 10_240
eval:
  every: 2048
  episodes: 20
arms:
  scratch: {algo.lr: 0.015}
  fine_tuned: {init_from: outputs/transfer_source, algo.lr: 0.002}
  frozen_encoder: {init_from: outputs/transfer_source, init.part: encoder, init.freeze: true, algo.lr: 0.015}
hydra:
  sweeper:
    params:
      seed: range(5)
