apiVersion: v2
name: keda-stand-in
description: The objects of a KEDA release that moving in touches. It has no operator.
version: 1.0.0
