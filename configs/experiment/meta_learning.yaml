# After one gradient step on a new task, does MAML's start beat a random one, and one trained on all tasks at once?
algo: maml
env: compass
env.normalize_observations: false
arms:
  maml: {algo.start: maml}
  joint: {algo.start: joint, algo.lr: 0.001}
  random: {algo.start: random}
hydra:
  sweeper:
    params:
      seed: range(5)
