package tools

var timelineTools = []tool{}
