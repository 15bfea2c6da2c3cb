# Pick up and drop off a passenger; tabular, with action masks
id: Taxi-v4
