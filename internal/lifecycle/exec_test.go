package lifecycle_test

import (
	"errors"
	"testing"
	"time"
)

func TestARefusedCommandIsNotBlamedOnASandboxThatThenStopsForBeingIdle(t *testing.T) {
	inLab(t, func(l *lab) {
		l.create(disposable).ok()
		l.failing("Instance.Exec", func() error {
			time.Sleep(time.Hour)
			return errors.New("no such user")
		}).exec("true").fails("Command did not start", "no such user").lacks("stops as soon as it starts")
	})
}
