#include "common/os/host.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void put_file(const char *root, const char *name, const char *content)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");

    assert_true(file && fputs(content, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void test_cgroup_quotas(void **state)
{
    static const struct {
        const char *name;
        const char *files[4][2];
        double quota;
    } rows[] = {
        {"no cgroups", {{NULL}}, 0},
        {"v2, unlimited",
         {{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}},
         0},
        {"v2, in a container",
         {{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "150000 100000\n"}},
         1.5},
        {"v2, limited by a parent",
         {{"proc/self/cgroup", "0::/pod/app\n"},
          {"sys/fs/cgroup/pod/cpu.max", "50000 100000\n"},
          {"sys/fs/cgroup/pod/app/cpu.max", "400000 100000\n"}},
         0.5},
        {"v1, under the host's path",
         {{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1f\n"},
          {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n"},
          {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}},
         3},
        {"v1, unlimited",
         {{"proc/self/cgroup", "4:cpu:/\n"},
          {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
          {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}},
         0},
        {"the scheduler's cap",
         {{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "50002 100003\n"}},
         0},
        {"nonsense", {{"proc/self/cgroup", "\nx\n0::\n"}, {"sys/fs/cgroup/cpu.max", "5 0"}}, 0},
    };

    (void)state;
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        char root[] = "/tmp/rollyard-cpus-XXXXXX";

        assert_non_null(mkdtemp(root));
        for (size_t file = 0; rows[i].files[file][0]; file++)
            put_file(root, rows[i].files[file][0], rows[i].files[file][1]);
        double quota = ry_cgroup_cpu_limit(root);

        nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
        if (quota != rows[i].quota)
            fail_msg("%s: %g", rows[i].name, quota);
    }
}

static void test_only_time_at_the_schedulers_cap_counts(void **state)
{
    char root[] = "/tmp/rollyard-capped-XXXXXX";

    (void)state;
    assert_non_null(mkdtemp(root));
    put_file(root, "sys/fs/cgroup/cpu.stat", "nr_periods 90\nnr_throttled 20\n");
    put_file(root, "sys/fs/cgroup/cpu.max", "50000 100000\n");
    assert_true(ry_cgroup_capped_seconds(root) == 0);
    put_file(root, "sys/fs/cgroup/cpu.max", "max 100003\n");
    assert_int_equal((int)ry_cgroup_capped_seconds(root), 2);
    put_file(root, "sys/fs/cgroup/cpu/cpu.stat", "nr_throttled 50\n");
    put_file(root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100003\n");
    assert_int_equal((int)ry_cgroup_capped_seconds(root), 5);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void test_cgroup_memory_limits(void **state)
{
    char root[] = "/tmp/rollyard-memory-XXXXXX";

    (void)state;
    assert_non_null(mkdtemp(root));
    put_file(root, "proc/self/cgroup", "4:memory:/docker/1f\n0::/pod\n");
    put_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put_file(root, "sys/fs/cgroup/pod/memory.max", "max\n");
    assert_true(ry_cgroup_memory_limit(root) == 0);
    put_file(root, "sys/fs/cgroup/pod/memory.max", "537067520\n"); /* The scheduler's cap. */
    assert_true(ry_cgroup_memory_limit(root) == 0);
    put_file(root, "sys/fs/cgroup/pod/memory.max", "4096000\n");
    assert_true(ry_cgroup_memory_limit(root) == 4096000);
    put_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n");
    assert_true(ry_cgroup_memory_limit(root) == 8192);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void test_affinity_limits_the_count(void **state)
{
    cpu_set_t one;

    (void)state;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(ry_host_usable_cpus(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cgroup_quotas),
        cmocka_unit_test(test_cgroup_memory_limits),
        cmocka_unit_test(test_only_time_at_the_schedulers_cap_counts),
        cmocka_unit_test(test_affinity_limits_the_count),
    };

    return cmocka_run_group_tests_name("host", tests, NULL, NULL);
}
