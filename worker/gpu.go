package worker

import (
	"errors"
	"fmt"
	"os"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// findGPUs lists the GPUs that this worker sees, and prepares NCCL.
func (w *worker) findGPUs(request protocol.FindGPUsRequest) (reply protocol.FindGPUsReply, err error) {
	if reply.UUIDs, err = usableGPUs(request.Several); err != nil {
		return protocol.FindGPUsReply{Refusal: err.Error()}, nil
	}
	// NCCL opens connections of its own. To it, a name without "=" is only the start of one.
	const interfaceVariable = "NCCL_SOCKET_IFNAME"
	if name := w.session.Order().Cluster.Interface; name != "" && os.Getenv(interfaceVariable) == "" {
		err = os.Setenv(interfaceVariable, "="+name)
	}
	return reply, err
}

// usableGPUs returns at least one GPU, or the reason why there is none for the job.
func usableGPUs(needsNCCL bool) ([]string, error) {
	uuids, err := cgo.VisibleGPUs()
	if err != nil {
		return nil, err
	}
	if len(uuids) == 0 {
		reason := "it sees none"
		if list, isSet := os.LookupEnv("CUDA_VISIBLE_DEVICES"); isSet {
			reason += fmt.Sprintf(", with CUDA_VISIBLE_DEVICES=%q", list)
		}
		return nil, errors.New(reason + "; ask the scheduler for one GPU for each worker")
	}
	if needsNCCL {
		return uuids, cgo.CheckNCCL()
	}
	return uuids, nil
}

// checkDevice checks that the library can use the worker's GPU, if it is to. The library itself would fall back to the CPU.
func checkDevice(plan protocol.ScanRequest) error {
	if !plan.Params.OnGPU() {
		return nil
	}
	quiet, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1}) // It has no Log, so the user sees no warning of the library.
	if err != nil {
		return err
	}
	defer quiet.Close()
	return selectDevice(quiet, plan)
}

// selectDevice makes the worker's GPU, if it has one, the current one of a thread. Even while it builds a
// matrix on the CPU, the library calls CUDA. On a new thread that goes to the first GPU, which may be another worker's.
func selectDevice(thread *cgo.Thread, plan protocol.ScanRequest) error {
	if !plan.Params.OnGPU() {
		return nil
	}
	booster, err := thread.NewBooster()
	if err != nil {
		return err
	}
	defer booster.Close()
	device := plan.Params.WithOrdinal(plan.Ordinal).ByName["device"]
	config, err := booster.Configure(
		cgo.Param{Name: "num_feature", Value: "1"},
		cgo.Param{Name: "fail_on_invalid_gpu_id", Value: "true"},
		cgo.Param{Name: "device", Value: device},
	)
	if err != nil {
		return fault.Input("device=%s cannot be used on %s: %v", device, plan.Worker.Host, err)
	}
	if config.Device == "cpu" {
		return fault.Input("device=%s cannot be used on %s: libxgboost does not find it; its build may need a newer driver",
			device, plan.Worker.Host)
	}
	return nil
}
