"""The slots of a Spark cluster that can hold a job's ranks: those of any task, or those with a whole GPU."""

from typing import Any

from pyspark.resource import ResourceProfile, ResourceProfileBuilder, TaskResourceRequests

from xgbrun._errors import InputError


class Slots:
    def __init__(self, context: Any, *, gpus: bool) -> None:
        self._scala = context._jsc.sc()
        self._settings = self._scala.conf()
        self.name = "slots with a GPU" if gpus else "slots"
        self.is_local = str(context.master).partition("[")[0] == "local"
        self.dynamic: bool = not self.is_local and self._settings.getBoolean("spark.dynamicAllocation.enabled", False)
        """Whether executors come and go on demand. Spark then refuses barrier stages."""
        self.profile = self._profile_with_gpu() if gpus else None
        """What the ranks' tasks need, if that is not what all tasks of the session get."""
        default = self._scala.resourceProfileManager().defaultResourceProfile()
        self._needs = self.profile._java_resource_profile if self.profile else default

    def count(self) -> int:
        """Return how many ranks the executors of this moment have room for, busy or not."""
        return int(self._scala.maxNumConcurrentTasks(self._needs))

    def most(self) -> int | None:
        """Return how many there can ever be, if the settings tell."""
        if self.is_local:
            return self.count()
        executors, cores = "spark.dynamicAllocation.maxExecutors", "spark.executor.cores"
        if self.dynamic and self._settings.contains(executors) and self._settings.contains(cores):
            return int(self._settings.getInt(executors, 0) * self._needs.maxTasksPerExecutor(self._settings))
        return None

    def _profile_with_gpu(self) -> ResourceProfile | None:
        """Ask for a whole GPU for each rank, even if the session's other tasks share GPUs or take none."""
        has_gpus = self._settings.getInt("spark.executor.resource.gpu.amount", 0) > 0
        each_has_one = float(self._settings.get("spark.task.resource.gpu.amount", "0")) >= 1
        if self.is_local or not has_gpus or each_has_one:  # Local mode has no profiles.
            return None
        if self.dynamic:  # A profile would get executors of its own, while those with the shuffled rows hold the GPUs.
            raise InputError("each rank needs a GPU; under dynamic allocation, set spark.task.resource.gpu.amount to 1")
        needs = TaskResourceRequests().cpus(self._settings.getInt("spark.task.cpus", 1)).resource("gpu", 1)
        profile = ResourceProfileBuilder().require(needs).build
        self._scala.resourceProfileManager().addResourceProfile(profile._java_resource_profile)  # For `count`.
        return profile
