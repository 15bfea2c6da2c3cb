format: 1
overrides:
- algo.lr=interval(0.001,0.002)
- total_steps=64
- eval.episodes=1
- eval.every=0
- tune.trials=1
- tune.seeds=1
- tune.fresh_seeds=1
- hydra.sweep.dir=search
- hydra.launcher.jobs=1
config_dirs: []
