package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

func TestListenWaitsForAPortOfItsRange(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		synctest.Test(t, func(t *testing.T) {
			first, err := Listen(t.Context(), host, job.PortRange{}, func(warning string) { t.Error(warning) })
			if err != nil {
				t.Fatal(err)
			}
			address, port := Split(first.Addr())
			if address.String() != host || port == 0 {
				t.Errorf("asked for %s, and got %v", host, first.Addr())
			}
			only, warnings := job.PortRange{First: port, Last: port}, 0
			_, err = Listen(t.Context(), host, only, func(string) { warnings++ })
			if fmt.Sprint(err) != fmt.Sprintf("no port from %d to %[1]d is free; widen --ports", port) || warnings != 1 {
				t.Errorf("a full range gave %v after %d warnings", err, warnings)
			}
			second, err := Listen(t.Context(), host, only, func(string) { _ = first.Close() })
			if err != nil {
				t.Fatal(err)
			}
			if _ = second.Close(); second.Addr().String() != Join(host, port) {
				t.Errorf("asked for port %d, and got %v", port, second.Addr())
			}
		})
	}
}

func TestIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "127.8.9.1": true, "::1": true, "::ffff:127.0.0.1": true,
		"": false, "0.0.0.0": false, "::": false, "192.0.2.1": false, "localhost.example": false, "127.0.0.1.example": false,
	} {
		if IsLoopback(host) != want {
			t.Errorf("IsLoopback(%q) is not %t", host, want)
		}
	}
}

func TestInterfaceAddressPrefersIPv4(t *testing.T) {
	if got, err := InterfaceAddress("lo"); got != "127.0.0.1" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := InterfaceAddress("absent0"); err == nil || !strings.Contains(err.Error(), `no network interface "absent0"`) {
		t.Errorf("got %v", err)
	}
}

func TestResolveKeepsToOneFamily(t *testing.T) {
	four, six := netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()
	for _, address := range []netip.Addr{four, six} {
		for _, like := range []netip.Addr{four, six} {
			got, err := Resolve(t.Context(), address.String(), like)
			if (err == nil) != (address == like) || (err == nil && got != address) {
				t.Errorf("%v in the family of %v gave %v, %v", address, like, got, err)
			}
		}
	}
}

func TestRetry(t *testing.T) {
	refused := errors.New("refused")
	for name, c := range map[string]struct {
		// then answers once the first 30 tries were refused.
		then func(context.Context) error
		want error
		late bool
	}{
		"a late success":             {func(context.Context) error { return nil }, nil, false},
		"giving up":                  {func(context.Context) error { return GiveUp(errors.ErrUnsupported) }, errors.ErrUnsupported, false},
		"patience runs out":          {func(context.Context) error { return refused }, refused, true},
		"time is up in the last try": {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, refused, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, tries := time.Now(), 0
			_, err := Retry(t.Context(), time.Minute, func(ctx context.Context) (int, error) {
				if tries++; tries <= 30 {
					return 0, refused
				}
				return 0, c.then(ctx)
			})
			if took := time.Since(start); !errors.Is(err, c.want) || took > time.Minute || (took == time.Minute) != c.late {
				t.Errorf("%s: got %v after %v", name, err, took)
			}
		})
	}
}
