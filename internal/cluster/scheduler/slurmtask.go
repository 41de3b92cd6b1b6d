package scheduler

import (
	"io/fs"
	"strconv"
	"strings"
	"syscall"
)

// inheritsStep reports whether a process has the variables of a Slurm step without being one of its ranks.
// All that is started from a task inherits them, SLURM_PTY_PORT too, so only the task's own process can tell.
func (e *environment) inheritsStep() bool {
	if e.number("SLURM_PROCID") != 0 { // Only the first task gets the terminal, and a batch script is a first task too.
		return false
	}
	task, visible := readProcess(e.proc, e.get("SLURM_TASK_PID"))
	parent, _ := readProcess(e.proc, task.parent)
	if strings.Contains(task.command, "/slurm_script\x00") || strings.Contains(parent.command, ".batch]") {
		return true // sbatch was called from a task of another job.
	}
	if !e.has("SLURM_PTY_PORT") {
		return false
	}
	self, _ := readProcess(e.proc, "self")
	if !visible { // as from a container
		return self.hasTerminal
	}
	// An interactive shell has job control: it gives commands process groups of their own, and is never stopped itself.
	return task.hasTerminal && (task.group != self.group || task.ignoresStop)
}

// process is what Linux tells about one.
type process struct {
	parent, group string
	// command has a zero byte after each word.
	command     string
	hasTerminal bool
	// ignoresStop is about SIGTTOU, the signal that stops a background process when it uses the terminal.
	ignoresStop bool
}

func readProcess(proc fs.FS, pid string) (p process, visible bool) {
	// The fields of stat, numbered as in proc(5). The second is a name in brackets, which may hold anything.
	const state, parent, group, terminal, ignored = 3, 4, 5, 7, 33
	stat, err := fs.ReadFile(proc, pid+"/stat")
	if err != nil {
		return p, false
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= ignored-state {
		return p, false
	}
	signals, _ := strconv.ParseUint(fields[ignored-state], 10, 64)
	command, _ := fs.ReadFile(proc, pid+"/cmdline")
	return process{
		parent: fields[parent-state], group: fields[group-state], command: string(command),
		hasTerminal: fields[terminal-state] != "0", ignoresStop: signals&(1<<(syscall.SIGTTOU-1)) != 0,
	}, true
}
