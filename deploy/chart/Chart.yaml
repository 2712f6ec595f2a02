apiVersion: v2
name: tidegauge
description: Serves Kubernetes' external and custom metrics APIs from Prometheus, Redis, HTTP and pods
type: application
version: 0.2.0
appVersion: "0.2.0"
keywords: [autoscaling, hpa, metrics]
