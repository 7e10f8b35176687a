"""A short run that logs to TensorBoard and wandb. It has a process of its own, since wandb keeps global state."""

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.training.test_trainer import line_trainer

trainer = line_trainer(epochs=3, save_path="m.pth", log_with=["tensorboard", "wandb"])
trainer.run()
events = EventAccumulator("tensorboard").Reload().Scalars("loss")
assert [event.step for event in events] == [1, 2, 3]
assert abs(events[-1].value - trainer.history[-1]["loss"]) < 1e-5
