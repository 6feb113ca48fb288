/* stallsplit(1). It has no date, so that builds are reproducible. */
#include "base/memory.h"
#include "cmd/help.h"
#include "manual.h"

static const char opening[] =
    ".TH STALLSPLIT 1 \"\" \"stallsplit " STALLSPLIT_VERSION "\" \"User Commands\"\n"
    ".ad l\n"
    ".nh\n"
    ".SH NAME\n"
    "stallsplit \\- tell CPU throttling from contention, for every pod\n"
    ".SH SYNOPSIS\n";

static const char description[] =
    ".SH DESCRIPTION\n"
    "A thread that wants a CPU is in one of five states.\n"
    "stallsplit adds up the time in each for every container, systemd unit and cgroup.\n"
    "Time is summed over threads, so eight waiting threads make eight seconds per second.\n"
    ".TP\n.B running\nOn a CPU.\n"
    ".TP\n.B stolen\nOn a CPU that the hypervisor or an interrupt has taken.\n"
    "The kernel's configuration decides whether it holds both, one or neither.\n"
    ".TP\n.B throttled\nHeld back by a CPU quota. A higher limit helps.\n"
    ".TP\n.B contention\nFree to run, while its CPU runs something else, which stallsplit names.\n"
    "A higher limit does not help.\n"
    ".TP\n.B wakeup\nQueued and free to run, while its CPU is idle.\n"
    "It leaves out the time that a CPU takes to wake up.\n"
    ".SH OPTIONS\n"
    "A duration is a number of seconds, or has one unit: 2, 0.5, 500ms, 2s, 5m, 1h or 7d.\n"
    "Every command takes these options:\n";

static const char closing[] =
    ".SH ENVIRONMENT\n"
    "An option that is not on the command line is read from\n"
    ".BI STALLSPLIT_ COMMAND _ NAME\n"
    "in capitals, with underscores for dashes, such as\n"
    ".BR STALLSPLIT_SERVE_MAX_WORKLOADS .\n"
    ".SH EXIT STATUS\n"
    "0 for success, 1 for failure and 2 for wrong usage, unless the command says otherwise.\n"
    ".SH EXAMPLES\n"
    ".TP\n.B sudo stallsplit top\nSee who waits on this node.\n"
    ".TP\n.B stallsplit explain shop/cart \\-\\-url http://127.0.0.1:14205\n"
    "Ask a running agent what to change for one pod.\n"
    ".SH SEE ALSO\n"
    ".BR cgroups (7),\n"
    ".BR sched (7)\n";

/* Each line of the text becomes a paragraph. */
static void put_roff(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        if (*at == '\n')
            fputs(at[1] == '\n' ? "" : "\n.PP\n", stdout);
        else if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '-')
            fputs("\\-", stdout);
        else if (*at == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*at);
    }
}

static void put_option(const struct option_spec *option)
{
    AUTO_FREE char *text = help_option_text(option);

    fputs(".TP\n", stdout);
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", stdout);
    put_roff(option->name);
    fputs("\\fR", stdout);
    if (option->type != OPTION_FLAG) {
        fputs(" \\fI", stdout);
        put_roff(placeholder_of(option));
        fputs("\\fR", stdout);
    }
    putchar('\n');
    put_roff(text);
    putchar('\n');
}

static void put_synopsis(const struct command *command)
{
    printf("\\fBstallsplit %s\\fR [\\fIOPTION\\fR]...", command->name);
    if (command->operands) {
        fputs(" \\fI", stdout);
        put_roff(command->operands);
        fputs("\\fR", stdout);
    }
    fputs("\n.br\n", stdout);
}

static void put_command(const struct command *command)
{
    printf(".SS stallsplit %s\n", command->name);
    put_roff(command->description ? command->description : command->summary);
    putchar('\n');
    for (const struct option_group *group = command->groups; group && group->options; group++) {
        if (group->title) {
            fputs(".PP\n", stdout);
            put_roff(group->title);
            fputs(":\n", stdout);
        }
        for (const struct option_spec *option = group->options; option->name; option++)
            put_option(option);
    }
}

void write_man_page(void)
{
    fputs(opening, stdout);
    for (size_t i = 0; commands[i]; i++)
        put_synopsis(commands[i]);
    fputs(description, stdout);
    for (const struct option_spec *option = common_option_group.options; option->name; option++)
        put_option(option);
    fputs(".SH COMMANDS\n", stdout);
    for (size_t i = 0; commands[i]; i++)
        put_command(commands[i]);
    fputs(closing, stdout);
}
