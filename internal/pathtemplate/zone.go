package pathtemplate

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
	_ "time/tzdata" // Hosts and containers often have no zone files.
)

// shortZones are the three-letter ids that Java knows and the tz database does not.
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo",
	"BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
	"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
	"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata",
	"JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix",
	"PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal",
	"VST": "Asia/Ho_Chi_Minh",
}

var offsetZone = regexp.MustCompile(`^GMT([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?$`)

// LoadZone returns the zone that Java's TimeZone.getTimeZone gives for id, or
// the host's zone for "". For an unknown id it returns UTC, as Java does,
// together with an error.
func LoadZone(id string) (*time.Location, error) {
	if id == "" {
		return time.Local, nil
	}
	if m := offsetZone.FindStringSubmatch(id); m != nil {
		hours, _ := strconv.Atoi(m[2])
		minutes, _ := strconv.Atoi(m[3]) // 0 when absent
		offset := hours*3600 + minutes*60
		if m[1] == "-" {
			offset = -offset
		}
		return time.FixedZone(id, offset), nil
	}
	if long, ok := shortZones[id]; ok {
		id = long
	}
	zone, err := time.LoadLocation(id)
	if err != nil || zone == time.Local {
		return time.UTC, fmt.Errorf("unknown time zone %q, which means UTC; write a region such as Asia/Shanghai, or an offset such as GMT+8 or GMT+05:30", id)
	}
	return zone, nil
}
