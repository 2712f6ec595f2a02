#!/usr/bin/env bash
# kafka.sh TOOLS
# Installs Apache Kafka from Maven Central, and TOOLS/bin/java-with-kafka, a Java that has it on its class path.
set -euo pipefail

mkdir -p "${1:?usage: tests/setup/kafka.sh TOOLS}/bin"
tools=$(cd "$1" && pwd)
version=4.3.1
home=$tools/kafka
jars=$home/$version

# The system's own Maven, since it knows the site's mirrors and certificates. Kafka 4 needs Java 17 or later.
type -P mvn java >/dev/null || "$(dirname "$0")/apt-install" maven default-jre-headless

if [[ ! -d $jars ]]; then
  mkdir -p "$home"
  cat >"$home/pom.xml" <<POM
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tidegauge</groupId>
  <artifactId>kafka</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$version</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
  </dependencies>
</project>
POM
  rm -rf "$jars.draft"
  mvn --batch-mode --quiet --file "$home/pom.xml" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$jars.draft"
  mv "$jars.draft" "$jars"
fi

printf '#!/usr/bin/env bash\nCLASSPATH=%q exec %q "$@"\n' "$jars/*" "$(type -P java)" >"$tools/bin/java-with-kafka"
chmod +x "$tools/bin/java-with-kafka"
