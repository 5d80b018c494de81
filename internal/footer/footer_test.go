package footer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/footer"
	"terraform.local/sneeze/internal/schema"
	"terraform.local/sneeze/internal/store"
	"terraform.local/sneeze/internal/testkit/parquetkit"
	"terraform.local/sneeze/internal/testkit/s3fake"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestASmallFileIsDownloadedOnceForItsSummaryAndItsRewrite(t *testing.T) {
	const files = 60 // Together they are more than is kept in memory.
	server := s3fake.Start(t)
	objects := server.Store()
	text := func(i int) string { return fmt.Sprint(i, strings.Repeat("x", 20_000)) }
	for i := range files {
		rows := fmt.Sprintf(`[["a"], [%q], ["b%s"], ["z"]]`, "b"+text(i), text(0))
		server.Put(fmt.Sprintf("s3://lake/old/%02d", i), must(parquetkit.Encode("s string", rows, parquetkit.Codec(0))))
	}
	listing := must(objects.List(t.Context(), "s3://lake/old"))
	reader, ctx := footer.NewReader(objects), footer.WithKeeping(t.Context())
	var summaryFields schema.Fields
	for _, o := range listing {
		summaryFields = must(reader.Summary(ctx, o)).Fields
	}
	server.ResetCalls()
	for i, o := range listing {
		to := store.Target{URL: fmt.Sprint("s3://lake/new/", i)}
		written, _, err := reader.Rewrite(ctx, footer.Whole(o), evolution.Unchanged(summaryFields), "", to)
		if err != nil || must(reader.Open(ctx, written)).Rows != 4 {
			t.Fatal(err)
		}
		if _, rows, err := parquetkit.Decode(server.Get(to.URL)); err != nil || rows[1]["s"] != "b"+text(i) {
			t.Fatalf("file %d has other rows: %v", i, err)
		}
	}
	if i := slices.IndexFunc(server.Calls(), func(c s3fake.Call) bool { return !c.Writes }); i >= 0 {
		t.Errorf("%s was read again", server.Calls()[i].URL())
	}

	server.Put(listing[0].URL, server.Get(listing[1].URL))
	_, _, err := reader.Rewrite(footer.WithoutKeeping(ctx), footer.Whole(listing[0]), evolution.Unchanged(summaryFields), "",
		store.Target{URL: "s3://lake/stale"})
	if !store.Moved(err) {
		t.Errorf("the rewrite of a file that has been replaced gave %v", err)
	}
}

func TestASmallFileMayGrowPastItsShareOfMemory(t *testing.T) {
	server := s3fake.Start(t)
	objects := server.Store()
	server.Put("s3://lake/old", must(parquetkit.Encode("n int", `[[1]]`, parquetkit.Codec(0))))
	o, reader := must(objects.Stat(t.Context(), "s3://lake/old")), footer.NewReader(objects)
	fill := strings.Repeat("long", 50_000)
	recipe := append(evolution.Unchanged(must(reader.Summary(t.Context(), o)).Fields),
		schema.Step{Name: "s", Source: schema.New, Type: schema.Type{Kind: schema.String}, Fill: &fill})
	written, _, err := reader.Rewrite(t.Context(), footer.Whole(o), recipe, "", store.Target{URL: "s3://lake/new"})
	if err != nil || written.Size < int64(len(fill)) {
		t.Fatalf("wrote %d bytes: %v", written.Size, err)
	}
	if _, rows, err := parquetkit.Decode(server.Get(written.URL)); err != nil || rows[0]["s"] != fill {
		t.Errorf("the new file has other rows: %v", err)
	}
}
