/* Finds out whether a launcher started this process as one of several, and if so loads the MPI module. */
#include "train/ranks.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Longer than mpirun takes to end a job. */
enum { SECONDS_FOR_THE_LEADER = 4 };

/* Beside the command in a build folder, or where it is installed. */
static const char *find_module(Context *context) {
  char command[PATH_MAX] = "";
  char *slash = readlink("/proc/self/exe", command, sizeof command - 1) > 0 ? strrchr(command, '/') : NULL;
  if (slash) *slash = 0;
  const char *const folders[] = {".", INGOT_MODULE_FOLDER};
  for (int i = 0; slash && i < COUNT_OF(folders); i++) {
    const char *path = ingot_format(context, "%s/%s/ingot_mpi.so", command, folders[i]);
    if (!access(path, F_OK)) return path;
  }
  ingot_fail(context, "ingot: cannot train under mpirun without ingot_mpi.so; install Open MPI's development "
                      "files and build Ingot again");
}

/* Open MPI's own plugins look its symbols up globally, and it cannot be unloaded. */
static const MpiModule *load_module(Context *context) {
  void *library = dlopen(find_module(context), RTLD_NOW | RTLD_GLOBAL);
  const MpiModule *module = library ? dlsym(library, "ingot_mpi_module") : NULL;
  if (!module) ingot_fail(context, "ingot: cannot load MPI: %s", dlerror());
  return module;
}

/* Most failures strike all ranks alike. The others give the leader time to report it and end the work, so that it is
 * reported once. */
static void defer_to_leader(void *resource) {
  const Ranks *ranks = resource;
  if (!ranks->mpi || ranks->leads) return;
  signal(SIGTERM, SIG_DFL);
  for (unsigned left = SECONDS_FOR_THE_LEADER; left;)
    left = sleep(left);
  ingot_error *error = &ranks->context->error, cause = *error;
  ingot_report(error, "rank %d: %s", ranks->rank, cause.message);
}

static int first_allowed_core(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed)) return 0;
  int core = 0;
  while (core < CPU_SETSIZE && !CPU_ISSET(core, &allowed))
    core++;
  return core;
}

static bool exceeds(const char *variable, long number) {
  const char *value = getenv(variable);
  return value && strtol(value, NULL, 10) > number;
}

/* The variable by which a launcher shows that this process is one of several, or NULL. The innermost launcher counts.
 * Slurm gives the script of a batch job the work's size too, so only a step's size or a later rank tells. */
static const char *find_sign_of_others(void) {
  static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE",
                                      "SLURM_STEP_NUM_TASKS"};
  static const char *const ranks[] = {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
  for (int i = 0; i < COUNT_OF(sizes); i++)
    if (getenv(sizes[i])) return exceeds(sizes[i], 1) ? sizes[i] : NULL;
  for (int i = 0; i < COUNT_OF(ranks); i++)
    if (exceeds(ranks[i], 0)) return ranks[i];
  return getenv("SLURM_STEP_ID") && exceeds("SLURM_NTASKS", 1) ? "SLURM_NTASKS" : NULL;
}

static _Noreturn void refuse_launcher(Context *context, const char *sign) {
  ingot_fail(context,
             "ingot: %s=%s shows that this is one of several ranks, but Open MPI cannot join them; start it with Open "
             "MPI's mpirun or with srun --mpi=pmix, or set OMPI_COMM_WORLD_SIZE=1 if each is to train alone",
             sign, getenv(sign));
}

/* Open MPI joins the works of its own launcher, and of any that serves PMIx. */
Ranks *ingot_ranks_join(Context *context, int64_t *threads) {
  Ranks *ranks = NEW(context, Ranks, 1);
  *ranks = (Ranks){.count = 1, .leads = true, .context = context};
  const char *sign = find_sign_of_others();
  if (!sign) return ranks;
  if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_NAMESPACE")) refuse_launcher(context, sign);
  ingot_defer(context, defer_to_leader, ranks);
  ranks->mpi = load_module(context);
  ranks->mpi->start(&ranks->rank, &ranks->count);
  ranks->leads = ranks->rank == 0;
  if (ranks->count == 1) {
    ingot_ranks_leave(ranks);
    refuse_launcher(context, sign);
  }
  int neighbours = ranks->mpi->count_alike(first_allowed_core());
  if (*threads == NOT_GIVEN) *threads = ingot_max(1, ingot_cores() / neighbours);
  return ranks;
}

void ingot_ranks_leave(Ranks *ranks) {
  if (ranks->mpi) ranks->mpi->finish();
  ranks->mpi = NULL;
}

void ingot_ranks_sum_floats(const Ranks *ranks, float *values, size_t count) {
  if (ranks->mpi) ranks->mpi->sum_floats(values, count);
}

void ingot_ranks_sum_doubles(const Ranks *ranks, double *values, size_t count) {
  if (ranks->mpi) ranks->mpi->sum_doubles(values, count);
}

void ingot_ranks_broadcast(const Ranks *ranks, void *bytes, size_t size) {
  if (ranks->mpi) ranks->mpi->broadcast(bytes, size);
}
