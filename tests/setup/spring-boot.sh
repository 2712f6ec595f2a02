#!/usr/bin/env bash
# spring-boot.sh TOOLS
# Builds the flash sale's service with Spring Boot from Maven Central, as TOOLS/bin/coupon-service.
set -euo pipefail

mkdir -p "${1:?usage: tests/setup/spring-boot.sh TOOLS}/bin"
tools=$(cd "$1" && pwd)
home=$tools/spring-boot
source=$(dirname "$0")/../integration/flash_sale/coupon-service

"$(dirname "$0")/maven-install" "$home/jars" <"$source/pom.xml"
javac -Xlint:all -Werror -proc:none --release 17 --class-path "$home/jars/*" -d "$home/classes" "$source"/*.java

# A test runs several at once, so each starts cheaply: one compiler, one collector thread and a small heap.
java=("$(type -P java)" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmx128m -Xss256k
  --class-path "$home/classes:$home/jars/*" shop.CouponService)
printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${java[@]}")" >"$tools/bin/coupon-service"
chmod +x "$tools/bin/coupon-service"
