# How much of DQN is replay, and how much the target network?
algo: dqn
env: cartpole
preset: none
total_steps: 20_000
algo.lr_schedule: linear
algo.warmup_steps: 200
compare:
  stat: auc
arms:
  both: {algo.double: false, algo.target_every: 100, algo.lr: 0.01}
  replay_only: {algo.target_network: false, algo.lr: 0.001}
  target_only: {algo.replay: false, algo.double: false, algo.target_every: 100, algo.lr: 0.01}
  neither: {algo.replay: false, algo.target_network: false, algo.lr: 0.001}
hydra:
  sweeper:
    params:
      seed: range(8)
