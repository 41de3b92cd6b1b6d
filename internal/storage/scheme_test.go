package storage

import (
	"os"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
)

func TestAURLOfAnUnknownSchemeNeverBecomesAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, url := range []string{"hdfs://host/kept", "gs://b/k", "s3n://b/k", "s3a:/b/k", "S3://b/k", "dbfs:/mnt/k", "file:///tmp/k"} {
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
	for _, path := range []string{"s3://b/k", "s3a://b/k", "s3://b/what?design=1", "run:1/model.ubj", "./hdfs://host", "12:30/data"} {
		if err := CheckScheme(path); err != nil {
			t.Error(err)
		}
	}
}

func TestASchemeOfAStoreThatIsNotLinkedNamesItsImport(t *testing.T) {
	for url, name := range map[string]string{"gs://b/k": "gcs", "az://c/k": "azure", "abfs://c/k": "azure", "abfss://c@a/k": "azure"} {
		want := `import _ "github.com/xgbrun/xgbrun/store/` + name + `"`
		if err := CheckScheme(url); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", url, err)
		}
	}
}

func TestASignedURLIsRefusedWithoutShowingItsSignature(t *testing.T) {
	for _, url := range []string{"az://c/k?sv=2024-11-04&sig=secret&sp=r", "s3://b/k?X-Amz-Signature=secret", "https://host/k?sig=secret"} {
		_, readErr := Read(t.Context(), url)
		for _, err := range []error{CheckScheme(url), Check(t.Context(), url), Unreadable(url, "the model", readErr)} {
			if !fault.IsInput(err) || !strings.Contains(err.Error(), "/k: the URL ends in") || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s gave %v", url, err)
			}
		}
	}
}

func TestS3AIsASpellingOfS3(t *testing.T) {
	server.reset(nil, nil)
	succeed(t, write(t, "s3a://b/d/x", "trees"))
	expectContent(t, "s3://b/d/x", "trees")
	if found := findOne(t, "s3a://b/d/*"); found.Path != "s3a://b/d/x" {
		t.Errorf("found %s", found.Path)
	}
	if resolved := Resolve(t.Context(), "s3a://b/d//x"); resolved != "s3://b/d/x" {
		t.Errorf("it resolves to %s", resolved)
	}
	for _, root := range []string{"s3://b/d", "s3a://b/d"} {
		search := Search{Confined: true, Roots: []string{root}}
		for path, want := range map[string]bool{
			"s3://b/d/x": true, "s3a://b/d/x": true, "s3a://b/d2": false, `s3a://b/d/..\e`: false, "memory://b/d/x": false, "b/d/x": false,
		} {
			if search.Permits(path) != want {
				t.Errorf("under the root %s, %s is permitted: %t", root, path, !want)
			}
		}
	}
}
