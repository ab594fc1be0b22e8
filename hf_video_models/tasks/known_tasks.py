"""Finding a task, and its recipes, by name."""

from typing import Any

from ..models.base.base_config import refuse_idle, require_choice
from ..recipes.recipe import Recipe, argument_names, recipe_named
from . import classification, detection, tracking
from .task import TASKS, Task

# Data that no task recognises as its own is labelled clips.
DEFAULT_TASK = TASKS[classification.ClassificationTask.name]
_LAST_TO_ASK = (tracking.TrackingTask.name, detection.DetectionTask.name)


def task_named(name: str) -> Task:
    by_name = {task.short_name: task for task in TASKS.values() if task.short_name} | TASKS
    require_choice("task", name, by_name)
    return by_name[name]


def tasks_to_ask() -> list[Task]:
    """In the order in which they are asked whether data is theirs. A detector's check, which reads tables, is last."""
    return [task for name, task in TASKS.items() if name not in _LAST_TO_ASK] + [TASKS[name] for name in _LAST_TO_ASK]


def training_setting_names() -> set[str]:
    """Of any task."""
    return argument_names() | {name for task in TASKS.values() for name in task.recipes["default"].own_settings()}


def recipe_for(task: str, recipe: str | Recipe = "default", **settings: Any) -> Recipe:
    """The settings for training a model of a task, to pass to `VideoTrainer`.

    Args:
        task: a pipeline task's name, which is a model's `task`.
        recipe: `"default"`, a paper's recipe such as `"video-swin-tiny"`, or a recipe to change.
        settings: fields of `TrainingArguments`, and the task's own settings. Those of another task are refused.

    Example:
        >>> recipe = recipe_for("video-classification", num_train_epochs=3, mixup=0.2)
        >>> recipe.training_arguments("run").num_train_epochs
        3
    """
    recipes = task_named(task).recipes
    chosen = recipe_named(recipes, recipe) if isinstance(recipe, str) else recipe
    if type(chosen) is not type(recipes["default"]):
        raise ValueError(f"This recipe is not one for {task}. Make one with recipe_for({task!r}).")
    others = training_setting_names() - argument_names() - chosen.own_settings().keys()
    refuse_idle(settings, sorted(others), f"training for {task.replace('-', ' ')}")
    return chosen.updated(**settings)
