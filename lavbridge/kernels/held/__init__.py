"""A likelihood for samplers that hold each row's factor scores and weights in their state."""
