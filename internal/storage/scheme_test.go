package storage

import (
	"os"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
)

func TestAURLOfAnUnknownSchemeNeverBecomesAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, url := range []string{"hdfs://host/kept", "gs://b/k", "s3a://b/k", "S3://b/k", "dbfs:/mnt/k", "file:///tmp/k"} {
		_, findErr := Find(t.Context(), url, Search{})
		_, readErr := Read(t.Context(), url)
		folderErr := For(url).MakeFolder(t.Context(), url)
		for _, err := range []error{CheckScheme(url), findErr, readErr, folderErr, Write(t.Context(), url, nil)} {
			if !fault.IsInput(err) || !strings.Contains(err.Error(), url+": the scheme") {
				t.Errorf("%s gave %v", url, err)
			}
		}
	}
	if made, err := os.ReadDir("."); err != nil || len(made) > 0 {
		t.Errorf("the folder has %v, %v", made, err)
	}
	for _, path := range []string{"s3://b/k", "run:1/model.ubj", "./hdfs://host", "12:30/data"} {
		if err := CheckScheme(path); err != nil {
			t.Error(err)
		}
	}
}
