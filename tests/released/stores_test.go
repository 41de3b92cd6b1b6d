package released

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyABlankImportLinksTheSDKOfGoogleOrAzure(t *testing.T) {
	for store, prefix := range map[string]string{"gcs": "cloud.google.com/", "azure": "github.com/Azure/"} {
		isSDK := func(name string) bool { return strings.HasPrefix(name, prefix) }
		for _, name := range goList(t, "-deps", module, module+"/partition/files", module+"/worker") {
			if isSDK(name) {
				t.Errorf("every caller links %s", name)
			}
		}
		if !slices.ContainsFunc(goList(t, "-deps", module+"/store/"+store), isSDK) {
			t.Errorf("store/%s links nothing from %s, so this test looks for the wrong name", store, prefix)
		}
	}
}
