# The base of every run. Over it go the algo, env, network and estimator files, the preset, the experiment and the
# command line, in that order.
defaults:
  - _self_
  - algo: ppo
  - env: cartpole
  - network: auto
  - estimator: auto
  - preset: auto
  - experiment: null

default_estimator: gae

seed: 0  # every random stream is a child of it
total_steps: 100_000  # env steps, summed over parallel envs; updates or iterations for an algorithm that takes none
device: auto  # cpu, cuda or cuda:N; auto takes a GPU, if there is one, for networks of a million weights or more
threads: null  # CPU threads of one run; null gives torch one, and the tape up to 4 while that is quicker, with the same results
engine: tape  # tape replays recorded updates at compiled speed; eager is plain torch, for a debugger
init_from: null  # a run folder whose weights this run starts from
reward_from: null  # an airl or maxent_irl run, whose reward replaces the env's in learning; logged returns stay the env's
plugins: []  # modules to import for their @register entries, installed or in the current folder
trackers: []  # wandb, mlflow or both: mirror the config and the metrics there

init:
  part: policy  # what init_from loads: the whole policy, or only its encoder; the normaliser comes with either
  freeze: false  # keep the loaded encoder and normaliser as they are, and train the rest

env:
  id: ???  # a Gymnasium id, or your own class, function or id as file.py:Name or module:Name
  kwargs: {}  # passed to the env's constructor: env.kwargs.KEY=VALUE
  num_envs: 1  # copies stepped side by side
  max_episode_steps: null  # the time limit; null keeps the env's own
  wrappers: []  # each a Name or {Name: {kwargs}}, from gymnasium.wrappers or as module:Class; the first is innermost
  normalize_observations: true  # each number and each channel of an image, by a running mean and variance that are saved with the policy
  normalize_rewards: true  # by the running spread of the return; logged returns stay in the env's units
  normalizer: unit_free  # the formulas of those two; classic adds 1e-8 to the variance, clips at 10 and leaves images alone
  finite_horizon: false  # the time limit is part of the task: it terminates, and the time left joins the observation
  action_mask: null  # take only the actions that the env's mask allows; null does so if it offers one
  compiled: true  # train on a compiled twin of a classic-control env where it is equivalent; evaluation always uses Gymnasium's
  log_info: []  # keys of the env's info whose numbers are logged, as info/KEY
  subprocesses: false  # step each copy in a process of its own, with the same results; for slow envs
  single: false  # make only one copy, for training and evaluation alike; for a robot or an outside simulator
  probe: true  # look for state that outlives an episode or is shared by copies, and mend or refuse it; false takes the env as it is
  own_returns: true  # report the env's returns from under the wrappers; false reports them as the wrappers change them
  solved_return: null  # the return that counts as solving the env; null takes the env's own threshold

eval:
  every: null  # steps between evaluations; null is a tenth of the run, 0 only at the end
  episodes: null  # episodes in each evaluation; null is 10, and at the end up to 100 within a budget of steps
  seed: null  # chooses the episodes, so runs that share it play the same ones; null is the run's seed
  stochastic: false  # sample the policy's actions in place of taking the greedy ones
  env_kwargs: {}  # changes to env.kwargs, to evaluate on a shifted env
  animate: false  # show one episode of each evaluation in TensorBoard
  advice: true  # at the end, say if the policy is no better than random, still improving, or far better when it samples

stop:
  score: null  # finish early, once an evaluation's mean return is at least this
  minutes: null  # finish early, after so many minutes of training, summed over resumes

checkpoint:
  every: null  # steps between checkpoints; null is every 30 seconds, 0 only at the start, the end and an interruption
