package roles

import (
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestAFeatureHasTheWeightOfItsInnermostName(t *testing.T) {
	const columns = "x:float city:text v:list v_0:element v_1:element u:whole u.a:field u.h:inner u.h.b:deep u.h.c:deep id:int y:int"
	r := mustAssign(t, job.Job{Drop: []string{"id"}}, columns)
	weights, err := r.FeatureWeights(map[string]float64{"city": 2, "v": 3, "v_1": 0, "u": 4, "u.h": 5, "u.h.c": 6}, layoutOf(columns))
	expectVerdict(t, columns, err, "")
	expectEqual(t, r.FeatureNames(), []string{"x", "city", "v_0", "v_1", "u.a", "u.h.b", "u.h.c"})
	expectEqual(t, weights, []float32{1, 2, 3, 0, 4, 5, 6})

	_, err = r.FeatureWeights(map[string]float64{"id": 2}, layoutOf(columns))
	expectVerdict(t, columns, err, `--feature-weight: the column "id" is not a feature`)
}
