# Any other Gymnasium env, named by env.id
id: ???
