package scheduler

import (
	"cmp"
	"regexp"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// Open MPI does not say where rank 0 is, but its variables show where mpirun is. Mostly that is the same machine.
var (
	// Open MPI 4 gives mpirun's addresses, as in "2064056320.0;tcp://10.0.0.2,10.1.0.2:50557".
	mpirunAddress = regexp.MustCompile(`;tcp://([\d.]+)`)
	// Open MPI 5 names a launch for mpirun's host and process, as in "prterun-node-a-4981@1".
	mpirunHost = regexp.MustCompile(`^(?:prterun|mpirun|mpiexec)-(.+)-\d+@\d+$`)
	// In both, a rank's server is the daemon of its machine, as in "2064056320.2;tcp4://127.0.0.1:35859". mpirun is daemon 0.
	daemonNumber = regexp.MustCompile(`^[^;]*\.(\d+);`)
)

// mpirunAsTracker returns the host of Open MPI's mpirun, or "" if that is not known. Only rank 0 can tell
// whether it is its own host too. If not, it fails at once, and mpirun then ends the other ranks.
func (e *environment) mpirunAsTracker(rank int) (string, error) {
	host := cmp.Or(submatch(mpirunAddress, e.get("OMPI_MCA_orte_hnp_uri")), submatch(mpirunHost, e.get("PMIX_NAMESPACE")))
	daemon := submatch(daemonNumber, e.get("PMIX_SERVER_URI2"))
	switch {
	case host == "" || daemon == "":
		return "", nil
	case rank == 0 && daemon != "0":
		return "", fault.Input("the other ranks cannot find rank 0, as it is not on mpirun's machine; "+
			"add --tracker %s, or start mpirun there", cmp.Or(e.get("PMIX_HOSTNAME"), "HOST"))
	}
	return host, nil
}

// submatch returns what the group of a pattern matches in a text, or "".
func submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
